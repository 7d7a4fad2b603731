"""An audit of finished schedules. It works from the tables alone, and imports no policy."""
