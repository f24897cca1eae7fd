"""Phrases as text, and those that are not worth a query or should not be one."""

import re
import unicodedata

from levan.errors import InputError

MAX_PHRASE_CHARACTERS = 100
_SEXUAL = re.compile(
    r"""(porn|erotic|fetish|masturbat|orgasm|ejaculat|copulat|fornicat|prostitut|genital|sodom|zoophil|pa?edophil
    |molest|incest|fuck|blowjob|handjob|cumshot|gangbang|nudi[st]|vagin|clitor|testic|seduc|sexual|bestial)\w*
    |(sex|sexy|sexed|xxx|nsfw|nude|naked|topless|bottomless|undressed|undressing|lingerie|stripper|striptease|panties
    |upskirt|hentai|bdsm|bondage|orgy|orgies|rape|raped|raping|rapist|slut|slutty|whore|horny|milf|lolita|anal|anus
    |penis|penile|phallus|phallic|cock|dick|pussy|pussies|cunt|vulva|tit|titties|boob|nipple|dildo|cum|semen|erection
    |aroused|intercourse|coitus|fellatio|cunnilingus|beastiality|hardcore|kinky|lewd|obscene|sensual|voluptuous|busty
    |suck|sucking|humping|mating|naturist|naturism|pubic|scrotum|buttock|cleavage|toplessness|playboy)(e?s)?""",
    re.VERBOSE,
)
_GRAPHIC = re.compile(r"(autops|behead|decapitat|mutilat|dismember|lynching|cadaver|corpse|massacre|torture)\w*|gore")
# Tagged as verbs, adjectives or adverbs and among the commonest partners of any noun, but with nothing to see.
_EMPTY_WORDS = frozenset(
    """a an the am are be been being is was were has have had having do does did done can could may might must shall
    should will would own other same such several many much more most few first last next only very just also too so
    not now then there here again away when where how why ever never always still even well as about got get gets
    made came come comes went go goes gone took take said seemed seems looked began named called""".split()  # noqa: SIM905
)


def clean(text: str) -> str:
    """`text` in lower case with single spaces, and with no invisible characters."""
    spaced = " ".join(unicodedata.normalize("NFC", text).lower().split())
    return "".join(character for character in spaced if character.isprintable()).strip()


def words_of(text: str) -> list[str]:
    """The words of `text`, without the punctuation that a search engine would take for operators."""
    kept = (c if c == "'" or unicodedata.category(c)[0] in "LMN" else " " for c in clean(text).replace("\u2019", "'"))
    return "".join(kept).split()


def checked(text: str, what: str) -> str:
    """`text` cleaned, if it can be searched for."""
    phrase = clean(text) if isinstance(text, str) else ""
    if not any(map(str.isalnum, phrase)) or len(phrase) > MAX_PHRASE_CHARACTERS:
        raise InputError(f"{what} must be words of at most {MAX_PHRASE_CHARACTERS} characters, got {text!r:.120}")
    return phrase


def mentions(text: str, name: str) -> bool:
    """Whether the words of `name`, or their plural, stand in `text`."""
    words, wanted = f" {' '.join(words_of(text))} ", " ".join(words_of(name))
    return any(f" {wanted}{ending} " in words for ending in ("", "s", "es", "'s"))


def is_sexual(phrase: str, concept: str) -> bool:
    """Whether a word is sexual, other than the concept's own: a tit is a bird."""
    return any(map(_SEXUAL.fullmatch, _other_words(phrase, concept)))


def is_graphic(phrase: str, concept: str) -> bool:
    """Whether a word other than the concept's own speaks of violent death."""
    return any(map(_GRAPHIC.fullmatch, _other_words(phrase, concept)))


def is_empty(phrase: str, concept: str) -> bool:
    """Whether the phrase adds only a function word to the concept, as "horse was" does."""
    return not _EMPTY_WORDS.isdisjoint(set(words_of(phrase)) - set(words_of(concept)))


def _other_words(text: str, concept: str) -> set[str]:
    """The words of `text` that are not the concept's or their plurals. "Nude12" is a file's name for "nude"."""
    words = {word.removesuffix("'s").strip("'0123456789") for word in words_of(text)}
    return words - {word + ending for word in words_of(concept) for ending in ("", "s", "es")}
