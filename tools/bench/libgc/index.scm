;;; SPDX-License-Identifier: MIT
;;; Builds an inverted index of COUNT documents, which lives on, and answers QUERIES from it.
(use-modules (srfi srfi-1))

(define seed 1)
(define (next-below bound)
  (set! seed (modulo (+ (* seed 1103515245) 12345) 2147483648))
  (modulo (quotient seed 256) bound))

(define (random-word vocabulary)
  (string-append "w" (number->string (next-below vocabulary) 36)))

(define (main count queries)
  (let ((documents (make-vector count)) (index (make-hash-table)) (vocabulary (quotient count 4)))
    (do ((id 0 (1+ id))) ((= id count))
      (let ((words (list-tabulate 10 (lambda (_) (random-word vocabulary)))))
        (vector-set! documents id words)
        (for-each (lambda (word) (hash-set! index word (cons id (hash-ref index word '()))))
                  words)))
    (let answer ((left queries) (sum 0))
      (if (zero? left)
          (format #t "~a\n" sum)
          (let* ((ids (hash-ref index (random-word vocabulary) '()))
                 (hits (append-map (lambda (id)
                                     (map (lambda (word) (cons word id)) (vector-ref documents id)))
                                   ids))
                 (rows (filter-map (lambda (hit) (and (even? (cdr hit)) (vector hit left))) hits)))
            (answer (1- left) (+ sum (length (reverse rows)))))))))

(apply main (map string->number (cdr (command-line))))
