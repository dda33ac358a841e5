"""What a shift keeps: its events, its log and its temporary targets."""
