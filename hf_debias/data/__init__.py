"""Users' files: tables, image folders and the prompts file."""
