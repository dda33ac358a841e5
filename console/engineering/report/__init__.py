"""The shift's handover as Markdown and as one HTML page."""
