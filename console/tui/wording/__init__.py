"""Views put into words. Pure functions from records to lines of text."""
