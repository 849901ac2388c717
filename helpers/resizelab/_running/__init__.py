"""Run cases in worker processes, so that no runner can harm the notebook."""
