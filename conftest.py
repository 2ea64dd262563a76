"""Settings for every test, and for the kernels that nbmake starts."""

import os
import sys

os.environ["FT_COURSE_STRICT"] = "1"
os.environ.setdefault("FT_COURSE_SIZE", "laptop")
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # TRL's trainers would report each test.
if sys.platform == "darwin":  # The docs' snippets leave the device to Trainer, which takes `mps`.
    os.environ["ACCELERATE_USE_CPU"] = "true"
