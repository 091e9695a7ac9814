"""Which texts to fold away unless they are asked for. It errs towards folding, and still misses some."""

import codecs
import re

HIDDEN = "(possibly offensive; --show-offensive prints it)"

# English obscenities and slurs as patterns, in ROT13 so that nobody has to read them here.
_WORDS = r"""
    \j*sh+p+x\j* \j*fuvg\j* \j*phag\j* \j*ovgpu\j* \j*juber\j* fyhg\j* \j*nffubyr\j* nefrubyr\j* nff nffrf
    qhzonff\j* wnpxnff\j* onfgneqf? qvpxf? qvpxurnq\j* pbpxf? pbpxfhpx\j* chff(l|vrf) gjngf? jnax\j* cvff\j*
    ubrf? gvgf oybjwbo\j* qvyqb\j* cbea\j* enc(r|rf|rq|vat|vfgf?) avtt\j* arteb\j* avtyrgf? pbbaf? snt sntf
    sntt\j* qlxrf? genaa(l|vrf) furznyrf? xvxrf? fcvpf? puvaxf? tbbxf? jrgonpxf? ornaref? cnxvf? jbtf? qnexvrf?
    (ent|gbjry)urnqf? zhmmvrf? ergneq\j* fcnfgvpf? fphz\j* irezva fhouhznaf? qbhpur\j* obyybpxf fgsh
"""
_OFFENSIVE_WORD = re.compile(rf"\b({'|'.join(codecs.decode(_WORDS, 'rot13').split())})\b", re.IGNORECASE)
_ABUSE = re.compile(r"toxi|hate|offens|obscen|abus|insult|threat|harass|profan|racis|sexis|misogyn|nsfw|unsafe|bully")
_DENIED = re.compile(r"no[nt]?[ _-]?(?=toxi|hate|offens|obscen|abus|racis|sexis)|(no[nt]?|in)[ _-]|inoffens")


def is_offensive(text: str, *labels: str) -> bool:
    """Whether a text holds an obscenity or a slur, or has a label or a prediction that names abuse."""
    names = (label.casefold() for label in labels)
    return bool(_OFFENSIVE_WORD.search(text)) or any(_ABUSE.search(name) and not _DENIED.match(name) for name in names)
