"""Customer analytics: RFMQ, portraits, segments, cohorts and forecasts."""
