"""Write the parts of the manual that follow from the source: `python docs/generate.py`.

Those are three whole files, and in other pages whatever lies between two `generated` comments.
"""

import re
from pathlib import Path

from generators import algorithms, api, schema, settings

DOCS = Path(__file__).parent
FILES = {"settings.md": settings.page, "api.md": api.page, "spec.schema.json": schema.text}
_REGION = re.compile(r"(<!-- generated: (\w+) ?(.*?) -->\n).*?(<!-- end -->)", re.DOTALL)


def _fill(region: re.Match[str]) -> str:
    start, name, argument, end = region.groups()
    return f"{start}\n{algorithms.TABLES[name](*argument.split())}\n\n{end}"


def files() -> dict[Path, str]:
    """Return what each file should hold."""
    pages = {page: _REGION.sub(_fill, page.read_text("utf-8")) for page in DOCS.glob("*.md")}
    return pages | {DOCS / name: write() + "\n" for name, write in FILES.items()}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, "utf-8")
