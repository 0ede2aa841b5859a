# Without the student's feedback to the teacher.
method::feedback: 0
