"""Pictures of a position, the environments' render modes, and the frame of HTML reports."""
