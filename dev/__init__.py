"""What only the project's own machines need: see CONTRIBUTING.md. Like `host`, it runs on a bare Python."""
