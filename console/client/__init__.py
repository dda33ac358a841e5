"""The API's typed client."""
