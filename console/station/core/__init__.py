"""What every part of the station builds on: the plant as it is known, the ledger and the scheduler."""
