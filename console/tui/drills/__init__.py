"""A drill's own screens. They know a drill only through `console.records.drills`."""
