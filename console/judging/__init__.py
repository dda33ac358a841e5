"""From readings to a verdict, without I/O."""

# Stored with each verdict. Raise it when the same snapshot could be judged differently.
ENGINE = "4"
