"""The layout of `--help`: options under headings that all subcommands share, and an example of each subcommand."""

from typing import Any

from typer.core import TyperCommand

MAIN = "Main options"
# An option that is not listed here stands under MAIN.
SECTIONS = {
    "Groups": "--group-column --ask --answers --assignment --overlapping --blank-groups --by-label --min-group-size",
    "Threshold": "--threshold --pos-label",
    "Reading the data": "--text-column --image-column --label-column --label-map --encoding",
    "Output": "--json --html --show-offensive --contact-sheet --checkpoints --overwrite",
    "As a gate in CI": "--baseline --max-flip-rate --junit --min-worst-group --min --max --no-worse",
    "Fine-tuning": "--fine-tune --layers --objective --epochs --learning-rate --batch-size",
    "Language model": "--llm --language-model --endpoint",
    "Models and speed": "--encoder --backbone --sentence-encoder --backend --precision --prefix --max-length",
    "Settings of single methods": "--validation --strength --no-dro --no-prototype-init --sentences --dimensions "
    "--ridge --first-cca-only --calibration",
    "Other options": "--seed --help",
}
EXAMPLES = {
    "scan": "unitary/toxic-bert --html scan.html --out found.toml",
    "demo": "--out demo",
    "discover": "test.csv --model my-model --out found.toml",
    "repair": "my-model train.csv --prompts found.toml --out repaired",
    "fit": "train.csv --prompts prompts.toml --eval test.csv --out model",
    "zero-shot": "--prompts birds.toml --out model",
    "predict": "my-model rows.csv --out predictions.csv",
    "audit": "test.csv --model my-model --group-column gender",
    "compare": "train.csv --prompts prompts.toml --eval test.csv",
    "push": "repaired my-name/my-model",
    "export": "my-model --out encoder",
    "cache": "--clear",
}
_SECTION_OF = {flag: title for title, flags in SECTIONS.items() for flag in flags.split()}


class SectionedCommand(TyperCommand):
    """A subcommand whose help groups its options. Typer's own panels need its boxed layout, which cuts long names."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write an example, the arguments, and each section that has options."""
        with formatter.section("Example"):
            formatter.write(f"  hf-debias {self.name} {EXAMPLES[str(self.name)]}\n")
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Arguments", MAIN, *SECTIONS)}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                if parameter.param_type_name == "argument":
                    sections["Arguments"].append((str(parameter.metavar).strip("[]"), record[1]))
                else:
                    sections[_SECTION_OF.get(parameter.opts[0], MAIN)].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)
