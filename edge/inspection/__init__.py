"""The inspection process: from frames to verdicts."""
