; Workers pass lists through the shared heap. One that is shared already keeps its identity.
(define summer
  '(for 0 20 (lambda (round)
     (let ((numbers (receive)))
       (if (= round 10) (collect))
       (send 0 (list (fold + 0 (map (lambda (n) (* n n)) numbers)) numbers))))))

(define (ask worker round)
  (let ((sent (send worker (range (+ round 30)))))
    (let ((reply (receive)))
      (if (= sent (car (cdr reply))) (car reply) (error "the list was copied twice")))))

(define (main)
  (let ((workers (list (spawn summer) (spawn summer) (spawn summer))))
    (print (fold + 0 (map (lambda (round) (fold + 0 (map (lambda (worker) (ask worker round)) workers)))
                          (range 20)))))
  (send (spawn '(send 0 (string-append (receive) " and back"))) "there")
  (print (receive))
  (print (try (lambda () (send 0 main)) error-message)))
