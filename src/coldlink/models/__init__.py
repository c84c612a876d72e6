"""Models turn a view and queries into scores. They never parse, filter or rank."""
