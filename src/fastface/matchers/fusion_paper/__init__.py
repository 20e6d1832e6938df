"""The condition-code paper: its three features, and their fusion by an SVM."""
