"""What staff do in a course. Each change is a function of `rai_course`, which `raid` calls too."""
