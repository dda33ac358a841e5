"""What was not done: receipts, reproposals, alternatives and missed opportunities."""
