"""Where the wheel has put the engine. It looks for its packs in the same folder."""

import sys
from pathlib import Path

BINARY = Path(__file__).resolve().parent / "bin" / ("rowmill.exe" if sys.platform == "win32" else "rowmill")
