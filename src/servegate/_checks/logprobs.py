from servegate._compare.greedy import nearly_chose as nearly_chose
from servegate._compare.greedy import said as said
from servegate._compare.greedy import scores as scores
