--------------------------- MODULE BookmarkTrace ---------------------------
(* Code to model: takes the actions of Bookmark through runs of two whole  *)
(* robots. tests/ties/bookmark_recorder.py writes the runs.                *)
(*                                                                         *)
(* Each `offered` and `held` must be one that the model may send, with its *)
(* log, serial and nonce. b's facts and bookmark must be the model's. a    *)
(* may skip, and count as shared, no more than the model does.             *)
(*                                                                         *)
(* Only a's log is followed, and a drops no facts. b keeps one fact of a   *)
(* topic, or all. An `offered` that comes while b refuses facts counts as  *)
(* lost. Left out: timing, a third robot, and facts signed in place.       *)
EXTENDS Bookmark, Aloft

TraceView == <<run, done, net>>

Same == UNCHANGED vars
At(place) == [log |-> place[1], serial |-> place[2], whole |-> place[3]]

Explains(e) ==
    CASE e[1] = "Learn" -> Learn(e[3]) /\ Len(log') = e[4]
      [] e[1] = "FlushLog" -> FlushLog
      [] e[1] = "LoseLog" -> LoseLog
      [] e[1] = "RestoreLog" -> RestoreLog(e[3])
      [] e[1] = "Digest" -> SendDigest /\ nonce = e[3]
      [] e[1] = "HearDigest" -> HearDigest(aloft[e[3]])
      [] e[1] = "Store" -> Answer(e[3], {}, 0)
      [] e[1] = "Answer" -> Answer({}, e[3], e[4])
      [] e[1] = "HearAnswer" -> HearAnswer(aloft[e[3]])
      [] e[1] = "Offered" -> SendOffered(e[4][2], e[4][3]) /\ view.nonce = e[3] /\ name = e[4][1]
      [] e[1] = "HearOffered" -> HearOffered(aloft[e[3]]) /\ mem'.mark = At(e[4])
      [] e[1] = "Held" -> SendHeld /\ nonce = e[3] /\ mem.mark = At(e[4])
      [] e[1] = "HearHeld" -> HearHeld(aloft[e[3]]) /\ e[4] <= view'.held.serial
      [] e[1] = "Shares" -> UpTo(e[3]) \subseteq shared /\ Same
      [] e[1] = "FlushStore" -> FlushStore
      [] e[1] = "TrimStore" -> TrimStore(e[3])
      [] e[1] = "LoseStore" -> LoseStore(e[3])
      [] e[1] = "Renew" -> Renew /\ nonce' = e[3]
      [] e[1] = "BackUp" -> BackUp
      [] e[1] = "RestoreStore" -> RestoreStore(backup)
      [] e[1] = "WipeStore" -> RestoreStore(Empty)
      [] e[1] = "WantMore" -> WantMore
      [] e[1] = "Holds" -> mem.facts = e[3] /\ mem.mark = At(e[4]) /\ Same

TraceInit == Init /\ RunBegins /\ NothingAloft

(* A frame leaves `net` as soon as it is aloft. *)
TraceNext ==
    /\ last' = last
    /\ IF net # {} THEN (\E f \in net : Lose(f)) /\ UNCHANGED <<run, done, aloft>>
       ELSE RunGoesOn /\ Explains(NextEvent) /\ KeepAloft(net') /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done, aloft>>
=============================================================================
