; Coroutines keep their frames and handles across collections, and pass on their errors.
(define (generator items)
  (coroutine (lambda (ignored) (map (lambda (item) (yield (list item))) items) 'done)))

(define (drain source)
  (let ((next (resume source ())))
    (if (suspended? source) (cons (car next) (drain source)) (list next))))

(define (doubler source)
  (coroutine (lambda (ignored)
    (for 0 30 (lambda (i) (yield (list (* 2 (car (resume source ()))))))))))

(define (main)
  (print (drain (generator '(a "b" 3))))
  (let ((chain (doubler (doubler (generator (range 100))))))
    (resume chain ())
    (collect)
    (print (length (drain chain))))
  (for 0 50 (lambda (i) (resume (generator (range 3)) ())))
  (collect)
  (let ((faulty (coroutine (lambda (n) (quotient 1 (yield n))))))
    (print (resume faulty 7)
           (try (lambda () (resume faulty 0)) error-message)
           (try (lambda () (resume faulty 0)) error-message))))
