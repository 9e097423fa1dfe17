"""The RecTools models that more than one benchmark uses."""

from datetime import timedelta

from catboost import CatBoostClassifier
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import TFIDFRecommender
from rectools.dataset import Dataset
from rectools.model_selection import TimeRangeSplitter
from rectools.models import (
    ImplicitALSWrapperModel,
    ImplicitItemKNNWrapperModel,
    PopularModel,
)
from rectools.models.ranking import CandidateGenerator, CandidateRankingModel, CatBoostReranker


def dataset_of(lines):
    age = (lines.datetime.max() - lines.datetime).dt.days
    return Dataset.construct(
        lines.assign(weight=0.5 ** (age / 90))[["user_id", "item_id", "weight", "datetime"]]
    )


def als(factors, alpha):
    model = AlternatingLeastSquares(factors, regularization=10, alpha=alpha, iterations=10, random_state=0)
    return ImplicitALSWrapperModel(model)


def two_stage(goal):
    first_stage = [
        PopularModel(period=timedelta(days=14)),
        als(64, 5),
        ImplicitItemKNNWrapperModel(TFIDFRecommender(K=50)),
    ]
    return CandidateRankingModel(
        [
            CandidateGenerator(model, 50, True, True, scores_fillna_value=-1, ranks_fillna_value=51)
            for model in first_stage
        ],
        TimeRangeSplitter("28D", filter_already_seen=goal == "new"),
        CatBoostReranker(
            CatBoostClassifier(iterations=200, verbose=False, random_state=0, allow_writing_files=False)
        ),
    )
