"""What learners share: update rules, exploration and approximators."""
