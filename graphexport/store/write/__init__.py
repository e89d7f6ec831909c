"""From items to the changes that a run stores."""
