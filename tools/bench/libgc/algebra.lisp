;;; SPDX-License-Identifier: MIT
;;; Differentiates and simplifies formulas. The last KEPT results live on in a table.
(defvar *seed* 1)

(defun next-below (bound)
  (setf *seed* (mod (+ (* *seed* 1103515245) 12345) 2147483648))
  (mod (ash *seed* -8) bound))

(defun random-formula (depth)
  (if (zerop depth)
      (if (zerop (next-below 2)) 'x (next-below 5))
      (list (if (zerop (next-below 2)) '+ '*)
            (random-formula (1- depth))
            (random-formula (1- depth)))))

(defun derive (formula)
  (if (atom formula)
      (if (eq formula 'x) 1 0)
      (let ((left (second formula)) (right (third formula)))
        (if (eq (first formula) '+)
            (list '+ (derive left) (derive right))
            (list '+ (list '* (derive left) right) (list '* left (derive right)))))))

(defun simplify (formula)
  (if (atom formula)
      formula
      (let ((left (simplify (second formula)))
            (right (simplify (third formula)))
            (unit (if (eq (first formula) '+) 0 1)))
        (cond ((eql left unit) right)
              ((eql right unit) left)
              ((and (eql unit 1) (or (eql left 0) (eql right 0))) 0)
              (t (list (first formula) left right))))))

(defun size (formula)
  (if (atom formula) 1 (+ 1 (size (second formula)) (size (third formula)))))

(defun main (kept rounds)
  (let ((table (make-hash-table)) (sum 0))
    (dotimes (round rounds)
      (let ((result (simplify (derive (derive (random-formula 4))))))
        (incf sum (size result))
        (when (or (< round kept) (zerop (next-below 16)))
          (setf (gethash (if (< round kept) round (next-below kept)) table) result))))
    (format t "~a ~a~%" sum (hash-table-count table))))
