"""Results as HTML, JUnit XML and Markdown."""
