"""Folders whose names say nothing about a photo's crop or class. The word lists have no accents."""

import re
from collections.abc import Collection, Iterable

from secure_fl.photos.names import is_diseased, is_healthy, key, words

SPLIT = re.compile(
    r"(train|training|val|valid|validation|test|testing) ?(set|data)?"
    r"|treino|validacao|teste|entrenamiento|validacion|prueba|entrainement"
)
CONTAINER = re.compile(
    r"dcim|camera|(whats ?app )?images|photos|fotos|\d{3} ?(apple|andro|canon)"
    r"|(new folder|untitled folder|nova pasta|nueva carpeta|nouveau dossier)( \d+)?"
    r"|(week|day|batch|visit|plot|field|farm|site|semana|semaine|dia|jour|visita|visite) \d+"
)
MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
    "|janeiro|fevereiro|marco|abril|maio|junho|julho|agosto|setembro|outubro|novembro|dezembro"
    "|enero|febrero|marzo|mayo|junio|julio|septiembre|octubre|noviembre|diciembre"
    "|janvier|fevrier|mars|avril|mai|juin|juillet|aout|septembre|octobre|novembre|decembre"
)
YEAR = r"(19|20)\d\d"
DATE = re.compile(
    rf"{YEAR}( \d\d?)?|(\d\d? (de )?)?({MONTH})( de)?( \d+)*|{YEAR} ({MONTH})( \d\d?)?|\d\d? {YEAR}"
    rf"|({YEAR} \d\d? \d\d?|{YEAR}[01]\d[0-3]\d|\d\d? \d\d? ({YEAR}|\d\d))( .*)?"
)
# With what Google Drive adds to a folder's name, and a browser to a second download.
ZIP_ENDING = re.compile(r"(?i)(-\d{8}T\d{6}Z(-\d+)+)?( ?\(\d+\))?\.zip$")

Chain = tuple[str, ...]  # the folders above a photo, outermost first


def is_split(folder: str) -> bool:
    return bool(SPLIT.fullmatch(words(folder)))


def telling(folders: Iterable[str], known: Collection[str]) -> Chain:
    """Without the idle levels. A name whose key is `known` is never idle."""
    chain: list[str] = []
    dated = zipped = False
    for folder in folders:
        name = ZIP_ENDING.sub("", folder)
        text = words(name)
        repeats = zipped and bool(chain) and key(name) == key(chain[-1])  # rust.zip/rust/
        zipped = name != folder
        dated = bool(DATE.fullmatch(text) or (dated and re.fullmatch(r"\d\d", text)))  # 2024/03/
        dated = dated and not is_healthy(name) and not is_diseased(name)
        idle = dated or SPLIT.fullmatch(text) or CONTAINER.fullmatch(text) or not name.strip()
        if not repeats and (key(name) in known or not idle):
            chain.append(name)
    return tuple(chain)
