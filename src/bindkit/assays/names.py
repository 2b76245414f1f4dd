"""TF names and families in one vocabulary: upper-case human symbols, and CIS-BP's families."""

import re
from collections import defaultdict
from collections.abc import Mapping

# Former symbols, and mouse symbols that differ from the human one by more than case.
ALIASES = {
    "BHLHB2": "BHLHE40",
    "BHLHB3": "BHLHE41",
    "CART1": "ALX1",
    "HINFP1": "HINFP",
    "POU5F1P1": "POU5F1B",
    "RAXL1": "RAX2",
    "RFXDC2": "RFX7",
    "SFPI1": "SPI1",
    "TCFAP2A": "TFAP2A",
    "TCFAP2B": "TFAP2B",
    "TCFAP2C": "TFAP2C",
    "TCFAP2E": "TFAP2E",
    "TCFCP2L1": "TFCP2L1",
    "TCFE2A": "TCF3",
    "TRP53": "TP53",
    "TRP63": "TP63",
    "TRP73": "TP73",
    "ZFP335": "ZNF335",
    "ZFP652": "ZNF652",
    "ZFP740": "ZNF740",
    "ZNF238": "ZBTB18",
    "ZNF306": "ZKSCAN3",
    "ZNF435": "ZSCAN16",
}
_FAMILY_ALIASES = {"hmgsox": "sox", "homeobox": "homeodomain", "c2h2": "c2h2zf", "fox": "forkhead"}


def _letters(family: str) -> str:
    key = re.sub(r"[^a-z0-9]", "", family.casefold())
    return _FAMILY_ALIASES.get(key, key)


def _root(symbol: str) -> str:
    """`HOXA` for HOXA13: genes that share a root are of one family, as a rule."""
    return re.split(r"\d", symbol)[0]


class Names:
    """`families` maps known symbols to their family. With `keep_case`, Gata3 and GATA3 stay two TFs."""

    def __init__(self, families: Mapping[str, str], keep_case: bool = False) -> None:
        self._families = {tf: family for tf, family in families.items() if family}
        self._spellings = {_letters(family): family for family in self._families.values()}
        self._by_root: dict[str, list[str]] = defaultdict(list)
        for tf, family in self._families.items():
            self._by_root[_root(tf)].append(family)
        self.keep_case = keep_case

    def symbol(self, name: str) -> str:
        return name if self.keep_case else ALIASES.get(name.upper(), name.upper())

    def family(self, tf: str, stated: str = "") -> str:
        """The stated family in CIS-BP's spelling; else the known one; else that of all its numbered siblings."""
        if stated and stated.casefold() not in ("na", "unknown"):
            return self._spellings.get(_letters(stated), stated)
        symbol = ALIASES.get(tf.upper(), "TBXT" if tf.upper() == "T" else tf.upper())
        siblings = self._by_root.get(_root(symbol), []) if re.fullmatch(r"[A-Z]{3,}\d+[A-Z]?", symbol) else []
        return self._families.get(symbol, siblings[0] if len(siblings) > 2 and len(set(siblings)) == 1 else "")
