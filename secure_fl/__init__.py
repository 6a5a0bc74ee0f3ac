"""Train one crop-disease model across cooperatives without sharing a photo."""

import os

# These libraries read their switches at import, and child processes inherit them.
os.environ.update(
    FLWR_TELEMETRY_ENABLED="0",
    FLWR_DISABLE_UPDATE_CHECK="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    STREAMLIT_BROWSER_GATHER_USAGE_STATS="false",
)
