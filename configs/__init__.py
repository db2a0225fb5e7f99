"""The bundled training configs."""
