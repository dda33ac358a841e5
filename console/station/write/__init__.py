"""The only road to a write: a Read, a verdict on it, a permit, a durable intent, one send."""
