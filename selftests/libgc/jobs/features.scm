;;; SPDX-License-Identifier: MIT
;;; Threads, weak tables, guardians, finalizers, continuations and the compiler.
(use-modules (ice-9 threads) (ice-9 weak-vector) (srfi srfi-1) (system base compile)
             (system foreign-object))

(define (tree depth)
  (if (zero? depth) (number->string (expt 7 40)) (cons (tree (1- depth)) (tree (1- depth)))))
(define (weigh tree)
  (if (pair? tree) (+ (weigh (car tree)) (weigh (cdr tree))) (string-length tree)))
(define (show name value) (format #t "~a: ~a\n" name value))
(define (nearly? count all) (<= (* 0.9 all) count all))

(show "threads"
      (map join-thread
           (map (lambda (n) (call-with-new-thread (lambda () (weigh (tree (+ 9 n))))))
                (iota 4))))

(define kept (map list (iota 1000)))
(define table (make-weak-key-hash-table))
(define vector (make-weak-vector 2000 #f))
(for-each (lambda (key)
            (hashq-set! table key (tree 2))
            (hashq-set! table (list 'dropped) 0)
            (weak-vector-set! vector (car key) key)
            (weak-vector-set! vector (+ 1000 (car key)) (list 'dropped)))
          kept)
(gc)
(show "weak keys kept" (apply + (map (lambda (key) (weigh (hashq-ref table key))) kept)))
(show "weak keys dropped" (nearly? (- 2000 (hash-fold (lambda (key value n) (1+ n)) 0 table)) 1000))
(show "weak slots kept" (every (lambda (key) (eq? key (weak-vector-ref vector (car key)))) kept))
(show "weak slots dropped"
      (nearly? (count (lambda (i) (not (weak-vector-ref vector i))) (iota 2000)) 1000))

;; Finalizers run on a thread of their own.
(define (eventually done?)
  (any (lambda (try) (gc) (or (done?) (begin (usleep 50000) #f))) (iota 400)))

(define guardian (make-guardian))
(define returned '())
(for-each (lambda (n) (guardian (tree 2))) (iota 1000))
(guardian kept)
(show "guardians"
      (eventually (lambda ()
                    (set! returned (append (unfold not identity (lambda (_) (guardian)) (guardian))
                                           returned))
                    (nearly? (length returned) 1000))))
(show "guarded weights" (delete-duplicates (map weigh returned)))

(define lock (make-mutex))
(define finalized 0)
(define-foreign-object-type <handle> make-handle (number)
  #:finalizer (lambda (handle) (with-mutex lock (set! finalized (1+ finalized)))))
(for-each make-handle (iota 1000))
(show "finalizers" (eventually (lambda () (nearly? finalized 1000))))

(show "continuations"
      (let ((rounds 0) (again #f))
        (let ((result (map (lambda (n) (call/cc (lambda (k) (set! again k) (tree n)))) '(3 4 5))))
          (set! rounds (1+ rounds))
          (if (< rounds 50) (again (tree 6)) (map weigh result)))))

(show "compiled"
      ((compile '(lambda (n) (let loop ((i 1) (p 1)) (if (> i n) p (loop (1+ i) (* p i)))))) 30))
(show "kept" (length kept))
