"""When two names are one, and what a name says about its class."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

# Whole words, without accents: English, Portuguese, Spanish, French, Swahili, Indonesian, Hindi.
HEALTHY = re.compile(
    r"\b(healthy|fresh|normal|saudave(l|is)|sadi[ao]s?|san[ao]s?|saludables?|saine?s?"
    r"|afya|sehat|swasth|सवसथ)\b|^(no|sem|sin|sans) (disease|doenca|enfermedad|maladie)s?$"
    r"|^disease free$"
)
NEGATION = re.compile(r"\b(not|non|un|no|nao|pas|bila|haina|tidak)\b")
DISEASED = re.compile(
    r"(rust|blight|spot|mildew|mosaic|virus|wilt|curl|scab|blast|smut|mou?ld|mite|streak|canker"
    r"|scorch|\brot|disease|unhealthy|anthracnose|ferrugem|mancha|mosaico|doente|\broya|tizon"
    r"|enferm[ao]|rouille|mildiou|tache|malade|kutu|ugonjwa)(s|e?d)?\b"
)
JOINT = "___"  # PlantVillage's Crop___Disease


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """Equal for names that differ by case, spacing, hyphens, a last full stop or Unicode form."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", tidy(name)).casefold())
    return re.sub(r"[\s_\-\u200b\ufeff]", "", folded).rstrip(".") or folded


def printable(text: str) -> str:
    """With escapes for control characters, and for bytes of a file's name that aren't text."""
    return re.sub("[\0-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", printable(" ".join(name.split())))


def spellings(names: Iterable[str]) -> dict[str, str]:
    """The commonest spelling for each key."""
    counts = Counter(sorted(names))
    return {key(name): tidy(name) for name, _ in reversed(counts.most_common())}


def words(name: str) -> str:
    """Lower-case words without accents, between single spaces."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", unicodedata.normalize("NFKD", name))
    bare = "".join(letter for letter in spaced if not unicodedata.category(letter).startswith("M"))
    return " ".join(re.findall(r"[^\W_]+", bare.casefold()))


def is_healthy(name: str) -> bool:
    text = words(name)
    found = HEALTHY.search(text)
    rest = HEALTHY.sub("", text)
    return bool(found) and not NEGATION.search(rest) and not DISEASED.search(rest)


def is_diseased(name: str) -> bool:
    return bool(DISEASED.search(words(name)))


def title(crop: str, label: str) -> str:
    """A class as people read it."""
    return f"{crop}/{label}" if crop else label


def crop_and_class(name: str) -> tuple[str, str] | None:
    """The two halves of a name such as Tomato___Early_blight."""
    crop, _, label = name.partition(JOINT)
    return (crop, label.strip("_")) if crop.strip("_ ") and label.strip("_ ") else None
