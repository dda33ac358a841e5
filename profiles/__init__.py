"""What a plant declares: the schema, its expressions, loading, and the bundled plants."""
