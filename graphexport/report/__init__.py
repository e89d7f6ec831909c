"""Show users their data: its size beside other formats, what a file holds, and pictures."""
