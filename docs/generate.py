"""Write `settings.md` from the settings' own declarations."""

import json
from pathlib import Path

from pydantic_core import to_jsonable_python

from canter.algorithms.names import ALGORITHMS
from canter.envs.spec import AtariSpec, EnvSpec
from canter.nets.network import Network
from canter.settings import Settings
from canter.training.spec import EvaluationSpec, Spec

PAGE = Path(__file__).with_name("settings.md")
SECTIONS = {
    "Top level": Spec,
    "env": EnvSpec,
    "env.atari": AtariSpec,
    "evaluation": EvaluationSpec,
    **ALGORITHMS,
    "network": Network,
}


def page() -> str:
    lines = ["# Settings", "", "The keys of a [spec](training.md#specs), by section."]
    for title, settings in SECTIONS.items():
        settings.model_rebuild()
        lines += ["", f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        usual = getattr(settings, "USUAL", {})
        for key, field in settings.model_fields.items():
            default = usual.get(key, field.get_default(call_default_factory=True))
            plain = not (field.is_required() or isinstance(default, Settings))
            shown = f"`{json.dumps(to_jsonable_python(default))}`" if plain else ""
            lines.append(f"| `{key}` | {shown} | {field.description} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
