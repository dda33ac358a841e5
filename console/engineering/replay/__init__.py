"""Looking back over a journal: replay, export, and what another profile would have said."""
