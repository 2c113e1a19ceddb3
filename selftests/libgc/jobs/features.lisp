;;; SPDX-License-Identifier: MIT
;;; Threads, weak tables, finalizers, CLOS and the compiler.
(defun tree (depth)
  (if (zerop depth) (format nil "~d" (expt 7 40)) (cons (tree (1- depth)) (tree (1- depth)))))
(defun weigh (tree) (if (consp tree) (+ (weigh (car tree)) (weigh (cdr tree))) (length tree)))
(defun show (name value) (format t "~a: ~a~%" name value))
(defun nearly (count all) (<= (* 0.9 all) count all))

(show "threads"
      (mapcar #'mp:process-join
              (loop for depth from 7 to 10
                    collect (mp:process-run-function
                             "weigher" (lambda (depth) (weigh (tree depth))) depth))))

(defvar *kept* (loop for i below 1000 collect (vector i)))
(defvar *table* (make-hash-table :test 'eq :weakness :key))
(defvar *pointers* (loop for key in *kept* collect (ext:make-weak-pointer key)
                         collect (ext:make-weak-pointer (vector 'dropped))))
(dolist (key *kept*)
  (setf (gethash key *table*) (tree 2) (gethash (vector 'dropped) *table*) 0))
(ext:gc t)
(show "weak keys kept" (loop for key in *kept* sum (weigh (gethash key *table*))))
(show "weak keys dropped" (nearly (- 2000 (loop for key being the hash-keys of *table* count key)) 1000))
(show "weak pointers dropped" (nearly (count-if-not #'ext:weak-pointer-value *pointers*) 1000))

(defvar *weights* '())
(defun note-weight (array) (push (weigh (aref array 0)) *weights*))
;; On a thread of their own, whose stacks then keep none of them.
(mp:process-join
 (mp:process-run-function
  "maker" (lambda ()
            (dotimes (i 1000)
              (ext:set-finalizer (make-array 1 :initial-element (tree 2)) #'note-weight)))))
;; ECL runs only some of them, on libgc too.
(loop repeat 100 until *weights* do (ext:gc t) (tree 6))
(show "finalizers" (list (consp *weights*) (remove-duplicates *weights*)))

(defclass shape () ((side :initarg :side :reader side)))
(defmethod area ((shape shape)) (expt (side shape) 2))
(show "objects" (loop for i below 3000 sum (area (make-instance 'shape :side (/ i 7)))))

;; This goes through the C compiler, and loads a library whose data holds objects.
(defvar *factorial*
  (let ((*standard-output* (make-broadcast-stream)) (*error-output* (make-broadcast-stream)))
    (compile nil '(lambda (n) (cons '("a" "constant") (reduce #'* (loop for i from 1 to n collect i)))))))
(ext:gc t)
(tree 8)
(show "compiled" (funcall *factorial* 30))
