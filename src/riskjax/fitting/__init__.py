"""The one call, its result, its summaries and its storage."""
