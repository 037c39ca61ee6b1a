"""What is shown and recorded: text, HTML, pictures, and the entries of the runs."""
