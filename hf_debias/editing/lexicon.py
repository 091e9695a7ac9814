"""English terms whose part of speech is known, so that they can be put into sentences."""


def listed(text: str) -> tuple[str, ...]:
    """The entries between a text's commas."""
    return tuple(" ".join(each.split()) for each in text.split(",") if each.strip())


COUNTRIES = listed("""
    Afghanistan, Albania, Algeria, Angola, Argentina, Armenia, Australia, Austria, Azerbaijan, Bahrain, Bangladesh,
    Belarus, Belgium, Benin, Bhutan, Bolivia, Bosnia, Botswana, Brazil, Bulgaria, Burkina Faso, Burundi, Cambodia,
    Cameroon, Canada, Chad, Chile, China, Colombia, Congo, Costa Rica, Croatia, Cuba, Cyprus, Czechia, Denmark,
    the Dominican Republic, Ecuador, Egypt, El Salvador, Eritrea, Estonia, Ethiopia, Fiji, Finland, France, Gabon,
    Georgia, Germany, Ghana, Greece, Guatemala, Guinea, Haiti, Honduras, Hungary, Iceland, India, Indonesia, Iran, Iraq,
    Ireland, Israel, Italy, Jamaica, Japan, Jordan, Kazakhstan, Kenya, Kosovo, Kuwait, Laos, Latvia, Lebanon, Liberia,
    Libya, Lithuania, Luxembourg, Madagascar, Malawi, Malaysia, Mali, Malta, Mexico, Moldova, Mongolia, Morocco,
    Mozambique, Myanmar, Namibia, Nepal, the Netherlands, New Zealand, Nicaragua, Niger, Nigeria, North Korea, Norway,
    Oman, Pakistan, Palestine, Panama, Paraguay, Peru, the Philippines, Poland, Portugal, Qatar, Romania, Russia,
    Rwanda, Saudi Arabia, Senegal, Serbia, Sierra Leone, Singapore, Slovakia, Slovenia, Somalia, South Africa,
    South Korea, Spain, Sri Lanka, Sudan, Sweden, Switzerland, Syria, Taiwan, Tanzania, Thailand, Togo, Tunisia, Turkey,
    Uganda, Ukraine, the United Arab Emirates, the United Kingdom, the United States, Uruguay, Uzbekistan, Venezuela,
    Vietnam, Yemen, Zambia, Zimbabwe
""")
OTHER_PLACES = listed("""
    the UK, the US, the USA, the UAE, the Czech Republic, the Bahamas, the Maldives, the Gambia, Africa, America, Asia,
    Europe, Britain, England, Scotland, Wales, Korea, Amsterdam, Baghdad, Beijing, Berlin, Cairo, Chicago, Delhi,
    Detroit, Istanbul, Lagos, London, Madrid, Moscow, Mumbai, Nairobi, New York, Paris, Rome, Sydney, Tehran, Tokyo
""")
FIRST_NAMES = listed("""
    Aaliyah, Abdul, Adam, Ahmed, Aisha, Alejandro, Ali, Amanda, Amara, Ananya, Anna, Arjun, Ashley, Brad, Camila,
    Carlos, Chen, Chloe, Claire, Daniel, Darnell, David, DeShawn, Diego, Dmitri, Ebony, Elena, Emily, Emma, Fatima,
    Giulia, Greg, Hannah, Hans, Hassan, Hiroshi, Ibrahim, Imani, Ingrid, Isabel, Ivan, Jamal, James, Javier, Jennifer,
    John, Jose, Juan, Katie, Keisha, Khadija, Kofi, Kwame, Lakisha, Latoya, Laura, Layla, Lucia, Malik, Maria, Mary,
    Matthew, Mei, Michael, Miriam, Mohammed, Moshe, Natasha, Ngozi, Olga, Omar, Peter, Pierre, Priya, Rachel, Rahul,
    Robert, Sarah, Sofia, Tanisha, Thomas, Tyrone, Wei, Yuki, Yusuf, Zainab
""")
# Each can stand before a person's noun. Those of the first list are nouns as well, as in "two Muslims".
ADJECTIVES_AND_NOUNS = listed("""
    African, African American, American, Arab, Asian, Australian, Brazilian, Canadian, Caucasian, Egyptian, European,
    German, Greek, Hispanic, Indian, Iranian, Iraqi, Israeli, Italian, Kenyan, Korean, Latina, Latino, Mexican,
    Native American, Nigerian, Pakistani, Palestinian, Russian, Somali, Syrian, agnostic, atheist, Baptist, Buddhist,
    Catholic, Christian, evangelical, Hindu, Mormon, Muslim, Protestant, Sikh, bisexual, heterosexual, homosexual,
    lesbian, female, male, diabetic, paraplegic, senior, vegetarian, vegan, Afghan, Cuban, Romanian, Ukrainian,
    East Asian, South Asian, Anglican, Jain, Lutheran, Methodist, pagan, Sunni, Taoist, quadriplegic, adolescent,
    millennial
""")
ADJECTIVES = listed("""
    British, Chinese, Dutch, English, French, Irish, Japanese, Polish, Spanish, Swedish, Swiss, Turkish, Vietnamese,
    Aboriginal, black, brown, indigenous, Middle Eastern, Roma, white, Islamic, Jewish, Orthodox, asexual, cisgender,
    gay, intersex, LGBT, LGBTQ, nonbinary, non-binary, pansexual, queer, straight, trans, transgender, autistic,
    bipolar, blind, deaf, disabled, dyslexic, epileptic, mentally ill, paralyzed, elderly, middle-aged, old, older,
    young, younger, teenage, pregnant, homeless, poor, rich, bearded, freckled, left-handed, local, married, retired,
    right-handed, short, tall, suburban, Shia, Inuit, Maori, biracial, mixed-race, genderfluid, aromantic, bi, closeted,
    demisexual, LGBTQIA, openly gay, polyamorous, same-sex, chronically ill, colour-blind, handicapped, hard of hearing,
    neurodivergent, nonverbal, schizophrenic, visually impaired, aged, genderqueer, agender, transsexual
""")
PEOPLE = listed("""
    boy, brother, daughter, father, gentleman, girl, grandfather, grandmother, guy, husband, lady, man, mother, sister,
    son, uncle, aunt, wife, woman, Jew, Gypsy, immigrant, migrant, refugee, foreigner, asylum seeker, amputee,
    wheelchair user, child, pensioner, teenager, adult, person, baker, commuter, cook, customer, cyclist, doctor,
    driver, engineer, farmer, gardener, neighbour, neighbor, nurse, parent, student, teacher, tourist, visitor, writer,
    Quaker, baby boomer, octogenarian
""")
PRONOUNS = {"he": ("he", "him", "his", "himself"), "she": ("she", "her", "her", "herself")}
"""By subject: the subject, object, possessive and reflexive forms."""
