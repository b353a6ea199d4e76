"""The bundled King County house sales. CREDIT.md says where they come from."""

from pathlib import Path

KING_COUNTY = Path(__file__).with_name("king_county.csv.xz")
