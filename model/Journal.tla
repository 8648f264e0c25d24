------------------------------ MODULE Journal ------------------------------
(* Names each step, so that the runner can tell a counterexample as a      *)
(* story and notice an action that never happens. No rule reads `last`,    *)
(* and each model's View leaves it out, so it adds no states.              *)
EXTENDS TLC

VARIABLE last  \* <<action, arguments...>> of the step that led here

ASSUME TLCSet(0, {})  \* the actions seen so far

Log(step) ==
    /\ last' = step
    /\ IF step[1] \in TLCGet(0) THEN TRUE
       ELSE TLCSet(0, TLCGet(0) \cup {step[1]}) /\ PrintT(<<"happened", step[1]>>)
=============================================================================
