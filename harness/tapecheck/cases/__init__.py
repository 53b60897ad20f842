"""Spec cases on a subject: running them, and comparing what they give with the rule's answer."""
