"""With this folder on PYTHONPATH, every new process knows the kinds of product in it."""

from pathlib import Path

import models

models.__path__.append(str(Path(__file__).parent))
