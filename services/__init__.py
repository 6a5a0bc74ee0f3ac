"""What runs: the command line, the coordinator, the member and the clinic."""

import secure_fl  # noqa: F401  (turns telemetry off before any service imports Flower)
