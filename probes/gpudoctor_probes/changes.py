"""What a trial changes. compat_matrix/changes.toml declares each change, and the archive holds it as JSON."""

import json
import pkgutil
from typing import Any, Dict, List, Mapping, Optional

Change = Mapping[str, Any]
Variables = Dict[str, Optional[str]]  # None removes one

FILE = "changes.json"


def packed_changes() -> Dict[str, Change]:
    """Only inside the collector's archive."""
    return dict(json.loads((pkgutil.get_data("gpudoctor_probes", FILE) or b"").decode("ascii")))


def variables_of(change: Change, framework: Optional[str], environ: Mapping[str, Optional[str]]) -> Variables:
    """Those that this framework reads. With None, those of every framework."""

    def own(key: str) -> Dict[str, str]:
        tables = [table for name, table in change.get(key, {}).items() if framework in (name, None)]
        return {name: value for table in tables for name, value in table.items()}

    variables: Variables = {**dict.fromkeys(change.get("unset", ())), **change.get("set", {}), **own("set_for")}
    variables.update({name: f"{environ.get(name) or ''} {value}".strip() for name, value in own("append_for").items()})
    return variables


def removals_that_matter(changes: Mapping[str, Change], environ: Mapping[str, str]) -> List[str]:
    """The changes that remove a variable which is set."""
    return [name for name, change in changes.items() if any(map(environ.get, change.get("unset", ())))]
