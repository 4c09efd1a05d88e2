"""`formulations` is a natural name for a user's own file, and theirs would hide ours."""

from importlib.util import find_spec
from pathlib import Path


def require_our_formulations() -> None:
    spec = find_spec("formulations")
    origin = spec.origin if spec is not None else None
    ours = Path(__file__).parent.with_name("formulations")
    if origin is not None and not (ours.exists() and Path(origin).parent.samefile(ours)):
        raise ImportError(
            f"{origin} hides qpsvm's own package of that name, `formulations`. "
            "Rename yours, for example to my_formulations."
        )
