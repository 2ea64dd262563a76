"""Settings for every test, and for the kernels that nbmake starts."""

import os

os.environ["FT_COURSE_STRICT"] = "1"
os.environ.setdefault("FT_COURSE_SIZE", "laptop")
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # TRL's trainers would report each test.
