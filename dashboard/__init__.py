"""Streamlit pages over the services' HTTP APIs."""

import secure_fl  # noqa: F401  (turns telemetry off before any page imports Streamlit)
