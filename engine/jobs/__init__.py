"""Running completions: now or on a schedule, one at a time, and through crashes."""
